"""The vendor's kit: starts a driver, records its transcripts, and replays them."""
