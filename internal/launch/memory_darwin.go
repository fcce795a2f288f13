package launch

func unmapStartUp(string) {}
