"""What is wrong with a call, an output or a claim is said before anything runs."""

import re

import pytest

import rulewright as rw

DECLARED = """
attribute x: number. attribute t: text. attribute at: timestamp. attribute tags: list of text.
attribute home: {"own", "rent"}.
score s { x. }
decision offer { otherwise (action: "a", limit: 1). }
"""
CHANCES = 'decision d { otherwise "a". chance "a": %s. chance "b": the rest. }'
FAULTS = {
    "let a = today(x).": "There is no clock",
    "let a = len(t).": 'Did you mean "length"?',
    "let a = [1, t].": "all of one kind",
    "let a = matches(t, t).": "A pattern is text in double quotes",
    "let a = round(x, 0.5).": "whole number of places",
    "let a = round(x, 23).": "whole number of places",
    "let a = clip(x, 2, 1).": "ends before it starts",
    "let a = substring(t, 0).": "first character is at 1",
    "let a = item(tags, 0).": "first item is at 1",
    "let a = abs(value: x).": "no named arguments",
    "let a = list(1).": "square brackets",
    "let a > 1.": "names a value",
    "let a = 1 + missing.": 'Test for a gap with "is missing"',
    "let a = if x > 1 then 1 else t.": "are of one kind",
    "let a = if x > 1 then yes else t.": "Text goes in double quotes",
    "let a = 2026-13-01T10:00:00Z.": "is not a timestamp",
    "let a = abs(x, 0: 1).": "Only interpolate takes pairs",
    "let a = interpolate(x, 0: x).": "plain numbers",
    "let offer_limit = 1.": "already in use",
    'decision d { if offer = "a" then 1. }': "Name one, such as offer_action",
    'decision d { if tags = "a" then 1. }': "Test it with contains(tags, ...)",
    "decision d { if seen(at) then 1. }": "holds no timestamps",
    "decision d collect {}": "gives no outcome",
    "decision d collect { otherwise tags. }": "cannot make a list",
    "decision d { otherwise (a: 1, a: 2). }": "gives a twice",
    "decision d { if x > 1 then (a: 1, b: 2). otherwise (a: 1). }": 'write "b: missing"',
    "relation r(a: timestamp).": "holds no timestamp",
    "score z { first { otherwise x. } }": "points are plain numbers",
    'score z { first { otherwise "a". } }': "A score adds numbers",
    "assert more t never hurts s > 1.": "has no order",
    "example (x: [1]) gives s > 1.": "is not a list",
    "example (x: 1, x: 2) gives s > 1.": "gives x twice",
    "belief if x > 1 then s > x.": "ends in one outcome",
    'action change home from "own" to "own" then s to 1.': "changes nothing",
    "action change x to [2, 1) then s to 1.": "ends before it starts",
    'action change home to "own" then s to 1 shift 2.': "between -1 and 1",
    CHANCES % "(if s > 1 then 1 else 0)": "arithmetic on scores",
    CHANCES % "coalesce(s, 0)": "arithmetic on scores",
}


@pytest.mark.parametrize("text", FAULTS)
def test_the_message_names_the_fault(text):
    with pytest.raises(rw.RuleError, match=re.escape(FAULTS[text])):
        rw.parse(DECLARED + text)
