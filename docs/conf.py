project = "k8s-containerized-driver"
author = "The k8s-containerized-driver authors"
html_title = project
html_show_copyright = False
exclude_patterns = ["_build"]
# They would turn the two hyphens of a flag into a dash.
smartquotes = False
