from rulewright.cli import main

main(prog_name="rulewright")
