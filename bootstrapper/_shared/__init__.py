"""Models and checks that both sides use. Nothing here imports either side."""
