"""Serves one run on Python. The guest puts this file, and the package beside it, in the container."""

from mcpx.run import serve

serve()
