project = 'osc-tenancy'
extensions = ['cliff.sphinxext', 'oslo_config.sphinxext']
html_theme = 'alabaster'
html_show_copyright = False
highlight_language = 'console'

autoprogram_cliff_application = 'openstack'
autoprogram_cliff_ignored = [
    '--help',
    '--format',
    '--column',
    '--max-width',
    '--fit-width',
    '--print-empty',
    '--prefix',
    '--noindent',
    '--quote',
    '--sort-column',
    '--sort-ascending',
    '--sort-descending',
]
