"""The vendor's kit: starts a driver, records and replays its transcripts, and plans its cases."""
