"""From a method's draft to a rulebook with names, counts and an origin."""
