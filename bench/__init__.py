"""Each of onceql's speeds beside its baseline, in one run. docs/speed.md has the method."""
