"""Speed, memory and route quality, each measured beside a peer in the same run."""
