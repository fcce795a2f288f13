package wire

// kind is a message's number on the wire.
type kind uint8

const (
	kindFailed kind = iota + 1
	kindDone
	kindOpen
	kindOpened
	kindSetup
	kindTree
	kindCheck
	kindChecked
	kindStart
	kindSignal
	kindStopped
	kindConfirmStop
	kindExited
	kindReload
	kindEnclose
	kindUpdate
	kindListAttempts
	kindAttempts
	kindRelease
	kindJudge
)

func (k kind) message() Message {
	switch k {
	case kindFailed:
		return new(Failed)
	case kindDone:
		return new(Done)
	case kindOpen:
		return new(Open)
	case kindOpened:
		return new(Opened)
	case kindSetup:
		return new(Setup)
	case kindTree:
		return new(Tree)
	case kindCheck:
		return new(Check)
	case kindChecked:
		return new(Checked)
	case kindStart:
		return new(Start)
	case kindSignal:
		return new(Signal)
	case kindStopped:
		return new(Stopped)
	case kindConfirmStop:
		return new(ConfirmStop)
	case kindExited:
		return new(Exited)
	case kindReload:
		return new(Reload)
	case kindEnclose:
		return new(Enclose)
	case kindUpdate:
		return new(Update)
	case kindListAttempts:
		return new(ListAttempts)
	case kindAttempts:
		return new(Attempts)
	case kindRelease:
		return new(Release)
	case kindJudge:
		return new(Judge)
	}
	return nil
}

// Failed answers any request that could not be carried out.
type Failed struct {
	Cause, Fix string
	Status     uint8 // the exit status, when the command itself could not be run
}

func (f *Failed) Error() string { return f.Cause }
func (*Failed) kind() kind      { return kindFailed }
func (f *Failed) code(c *coder) {
	text(c, &f.Cause)
	text(c, &f.Fix)
	number(c, &f.Status)
}

// Done answers a request that has no result.
type Done struct{}

func (*Done) kind() kind  { return kindDone }
func (*Done) code(*coder) {}

// Reload asks a running launch to read its policy again.
type Reload struct{}

func (*Reload) kind() kind  { return kindReload }
func (*Reload) code(*coder) {}
