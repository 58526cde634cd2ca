"""Looking after a store: what it holds, what is damaged, and what can go."""
