"""What the workflow's nodes do, and the commands for tables too. Nothing here imports nipype."""
