"""From findings to changes, and the gate that every change passes."""
