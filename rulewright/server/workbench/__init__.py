"""The workbench: pages for reading, editing, trying and watching rules, rendered on the server.

A page is a whole document. A part is a piece of one, which a script asks for and puts in place. A draft lives in the
browser and comes with each request that needs it, so the server keeps nothing between requests.
"""
