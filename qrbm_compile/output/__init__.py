"""What comes out of a program: reports in words, circuit files and pictures."""
