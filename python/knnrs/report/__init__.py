"""Tables, JSON, CSV and pages of pictures: presentation only."""
