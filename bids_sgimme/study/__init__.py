"""The record of who and what entered a study, and who was left out."""
