"""The compiler's steps: plain functions, each from one immutable value to the next."""
