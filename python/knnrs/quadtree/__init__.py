"""Layout similarity by adaptive quadtree codes of mean L*, C* and hue."""
