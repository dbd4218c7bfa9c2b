"""The named methods. Each module has a `fit` that turns a Dataset into a Draft."""
