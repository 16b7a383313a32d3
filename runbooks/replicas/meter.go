package replicas

import (
	"time"

	"kops/ops"
)

// meterSpan outlasts the 11 seconds over which Kafka enforces a throttle, within which copying comes in bursts.
const meterSpan = 30 * time.Second

// Meter measures how fast the busiest broker is receiving.
type Meter struct{ samples []meterSample }

type meterSample struct {
	at       time.Time
	received map[ops.BrokerID]int64
}

// Read takes the bytes that each broker has received so far. It returns 0 until there is a second to judge by.
func (m *Meter) Read(now time.Time, received map[ops.BrokerID]int64) ops.Rate {
	if len(m.samples) == 0 || now.Sub(m.samples[len(m.samples)-1].at) >= time.Second {
		m.samples = append(m.samples, meterSample{now, received})
	}
	for len(m.samples) > 2 && now.Sub(m.samples[1].at) >= meterSpan {
		m.samples = m.samples[1:]
	}
	oldest := m.samples[0]
	if now.Sub(oldest.at) < time.Second {
		return 0
	}
	var most int64
	for id, bytes := range received {
		most = max(most, bytes-oldest.received[id])
	}
	return ops.Rate(float64(most) / now.Sub(oldest.at).Seconds())
}
