"""FEEL, the expression language of DMN, to and from our own expressions and conditions. Nothing here evaluates it."""
