"""An emulated fabric behind real SSH. It shares no grammar with the compiler, which it judges."""
