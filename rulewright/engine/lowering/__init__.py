"""Rules in the one form that every back end translates, and tables that make long ones fast."""
