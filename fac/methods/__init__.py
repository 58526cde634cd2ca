"""The parts that methods are made of. They see arrays only."""
