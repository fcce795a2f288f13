package launch

func (l *live) checklistFeature(Request) feature { return feature{} }
