"""From stops and settings to a problem: defaults, compiled rules and quick refusals."""
