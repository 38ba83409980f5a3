"""The oracles on Spark resources. They read plain JSON, and share no code with the operator."""
