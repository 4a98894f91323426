"""What follows from a compiled program: each instruction's origin and cost, and the peak of memory."""
