"""What earlier releases stored, brought up to today's format when it is loaded. Nothing else knows those formats."""
