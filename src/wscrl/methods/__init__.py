"""Representation learners. None of them ever sees a label."""
