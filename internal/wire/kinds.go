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
	kindCall
	kindEnclose
	kindUpdate
	kindListAttempts
	kindAttempts
	kindRelease
	kindJudge
	kindVersion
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
	case kindVersion:
		return new(Version)
	case kindCall:
		return new(Call)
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

// Call opens one of the supervisor's services. After Done, the stream is the service's.
type Call struct {
	Service string
	Args    []string
}

func (*Call) kind() kind { return kindCall }
func (m *Call) code(c *coder) {
	text(c, &m.Service)
	list(c, &m.Args, text)
}

// Version asks cordon-netd which release it is, and answers with that.
type Version struct{ Text string }

func (*Version) kind() kind      { return kindVersion }
func (m *Version) code(c *coder) { text(c, &m.Text) }
