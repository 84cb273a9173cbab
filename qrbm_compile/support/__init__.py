"""What every part needs and none owns: safe file access, and the wording of messages."""
