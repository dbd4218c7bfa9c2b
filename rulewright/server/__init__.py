"""The HTTP service: decisions, queries and the workbench. It needs the extra `serve`."""
