package sim

import "kops/ops"

func init() { simulate((*Cluster).finalize) }

// bootInstalled makes a node run what was installed for it, and reports whether the cluster lets it in.
func (c *Cluster) bootInstalled(id ops.BrokerID) bool {
	broker, voter, host := c.state.Broker(id), c.state.Quorum.Voter(id), c.host(id)
	release, installed := ops.ParseRelease(host.installed)
	if voter != nil && installed {
		voter.MaxMetadataVersion = release.Level()
	}
	switch {
	case broker != nil && installed && c.state.IsZooKeeper():
		broker.SetRelease(host.installed)
	case broker != nil && installed:
		broker.MaxMetadataVersion = release.Level()
	}
	if broker != nil && host.protocol != "" {
		broker.PinProtocol(host.protocol)
	}
	return true
}

func (c *Cluster) finalize(finalize ops.Finalize) ops.Result {
	if c.state.IsZooKeeper() || finalize.To < c.state.Features[finalize.Feature] {
		return rejected("%s cannot go to %d", finalize.Feature, finalize.To)
	}
	for _, broker := range c.state.Brokers {
		if finalize.Feature == ops.MetadataVersion && !broker.Unregistered && broker.MaxMetadataVersion < finalize.To {
			return rejected("broker %d supports only level %d", broker.ID, broker.MaxMetadataVersion)
		}
	}
	c.state.Features[finalize.Feature] = finalize.To
	return applied
}
