"""What every reasoner shares: concept tables, batches, training and answering."""
