"""The changes that would put the whole cloud right.

``layout`` decides where everything belongs. The other modules each turn one
part of that into changes.
"""
