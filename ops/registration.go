package ops

// controllerUnregistrationLevel is the level of metadata.version from which a controller can be unregistered.
const controllerUnregistrationLevel = 33

// RegistersControllers reports whether each controller has a registration, which outlives it, as from Kafka 3.7.
func (s *Snapshot) RegistersControllers() bool {
	return s.Features[MetadataVersion] >= ControllerRegistrationLevel
}

// CanUnregisterControllers reports whether a controller's registration can be removed, as from 4.4-IV2.
func (s *Snapshot) CanUnregisterControllers() bool {
	return s.Features[MetadataVersion] >= controllerUnregistrationLevel
}

// KindUnregisterController is the kind of UnregisterController.
var KindUnregisterController = defineKind("unregister-controller", guardControllerUnregistrations)

// UnregisterController makes the cluster forget a controller, whose release would otherwise block later finalizations.
type UnregisterController struct {
	Controller BrokerID `json:"controller"`
}

// Kind implements Action.
func (UnregisterController) Kind() Kind { return KindUnregisterController }

// Subject implements Action.
func (u UnregisterController) Subject() string {
	return "registration of controller " + u.Controller.String()
}

func (u UnregisterController) String() string {
	return "unregister controller " + u.Controller.String()
}

// Holds implements Action. No broker shows the controllers' registrations.
func (UnregisterController) Holds(*Snapshot) bool { return false }

// Inverse implements Action. A controller registers by starting.
func (UnregisterController) Inverse() Action { return nil }

func (UnregisterController) needs() need { return need{parts: PartQuorum} }

// guardControllerUnregistrations makes the checks that Kafka does not.
func guardControllerUnregistrations(s *Snapshot, unregistrations []UnregisterController, _ Job) []Finding {
	var findings []Finding
	for _, unregister := range unregistrations {
		id := unregister.Controller
		if s.Quorum.Voter(id) != nil {
			findings = append(findings, CodeFixedVoter.OnBroker(id, "is still a voter"))
		}
		findings = append(findings, stillRunning(s, id)...)
	}
	return findings
}
