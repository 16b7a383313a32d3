package ops

import "strconv"

// Findings about enabling ELR, which replaces every broker's own min.insync.replicas with one cluster-wide default.
var (
	CodeMinISRLowered = Define("min-isr-lowered", Rule{
		Title: "Enabling ELR could lower min ISR", Level: Refuse, Unwaivable: true,
		Remedy: "Plan it again with kops upgrade finalize, which first makes today's value the default of all brokers.",
	})
	CodeMinISRDiffers = Define("min-isr-differs", Rule{
		Title: "The brokers differ in min ISR, and ELR allows only one value", Level: Refuse,
		Remedy: "Choose one with kops config set --broker-defaults min.insync.replicas=N, and drop any broker's own with " +
			"kops config delete --broker ID min.insync.replicas. Or waive this, and all get the highest.",
	})
)

// EnablesELR reports whether the action switches ELR on.
func (f Finalize) EnablesELR() bool { return f.Feature == ELRVersion && f.From == 0 }

// minISR returns what the broker applies to topics that have no value of their own, and whether that could be read.
func (b *Broker) minISR() (value int, known bool) {
	value, err := strconv.Atoi(parsedForm(b.Settings.Inherited(MinISRKey).Value))
	return value, err == nil && !b.Down && b.Configs != nil
}

// KeepMinISR returns the change that must come before ELR is enabled, or nil if none is needed. Without
// a cluster-wide default, Kafka makes one from the active controller's file, whatever the brokers' files say.
func KeepMinISR(s *Snapshot) *SetConfig {
	highest := 0
	for i := range s.Brokers {
		if value, known := s.Brokers[i].minISR(); known {
			highest = max(highest, value)
		}
	}
	change := SetConfig{Resource: Resource{Type: DefaultsResource}, Key: MinISRKey, From: s.BrokerDefaults.Value(MinISRKey), To: new(strconv.Itoa(highest))}
	if highest == 0 || sameSetting(MinISRKey, change.From, change.To) {
		return nil
	}
	return &change
}

// guardEnablingELR compares each broker's min ISR with the default that will take its place.
func guardEnablingELR(s *Snapshot) []Finding {
	if s.BrokerDefaults == nil {
		return nil // Guard has reported the gap
	}
	common, err := strconv.Atoi(parsedForm(s.BrokerDefaults[MinISRKey]))
	if err != nil {
		return []Finding{CodeMinISRLowered.On(WholeCluster, "the broker defaults have no %s, so Kafka would take it from the controller's file", MinISRKey)}
	}
	var findings []Finding
	for i := range s.Brokers {
		broker := &s.Brokers[i]
		switch value, known := broker.minISR(); {
		case broker.Unregistered:
		case !known:
			findings = append(findings, CodeUnchecked.On("min-isr/"+broker.ID.String(),
				"broker %d does not tell its %s, which ELR would replace", broker.ID, MinISRKey))
		case value > common:
			findings = append(findings, CodeMinISRLowered.OnBroker(broker.ID, "has min ISR %d, and would be left with the default of %d", value, common))
		case value < common:
			findings = append(findings, CodeMinISRDiffers.OnBroker(broker.ID, "has min ISR %d, and would get %d", value, common))
		}
	}
	return findings
}
