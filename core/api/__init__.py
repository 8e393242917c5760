"""What the command line and `import encoderscope` share: from a call's options to a result."""
