package launch

func (l *live) undoFeature(Request) feature { return feature{} }
