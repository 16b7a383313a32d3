package sim

import "kops/ops"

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
	return !installed || c.state.IsZooKeeper() || c.supportsFeatures(release)
}

// supportsFeatures reports whether a release has every finalized feature. A node that lacks one cannot register.
func (c *Cluster) supportsFeatures(release ops.Release) bool {
	for name, level := range c.state.Features {
		if level > 0 && lacks(release.Level(), ops.FeatureLevel{Feature: name, Level: level}) {
			return false
		}
	}
	return true
}

// lacks reports whether a node with this highest metadata.version is known not to support a feature.
func lacks(highest int16, feature ops.FeatureLevel) bool {
	if feature.Feature == ops.MetadataVersion {
		return highest > 0 && highest < feature.Level && ops.ReleaseOfLevel(highest) != ops.Later
	}
	// What kops does not know is left to the real controller, which the dry run asks as well.
	first := feature.FirstRelease()
	return highest > 0 && first != ops.Later && ops.ReleaseOfLevel(highest).Compare(first) < 0
}

func (c *Cluster) finalize(finalize ops.Finalize) ops.Result {
	feature := ops.FeatureLevel{Feature: finalize.Feature, Level: finalize.To}
	switch {
	case c.state.IsZooKeeper(), finalize.To < c.state.Features[finalize.Feature]:
		return rejected("%s cannot go to %d", finalize.Feature, finalize.To)
	case c.state.Migration.IsUnderWay() && finalize.Feature == ops.MetadataVersion:
		return rejected("a migration from ZooKeeper is in progress")
	}
	for _, broker := range c.state.Brokers {
		if !broker.Unregistered && lacks(broker.MaxMetadataVersion, feature) {
			return rejected("broker %d does not support %s", broker.ID, feature)
		}
	}
	tooOld := c.controllersWithout(feature)
	checksStandbys := c.state.Features[ops.MetadataVersion] >= ops.ControllerRegistrationLevel
	for _, id := range tooOld {
		if checksStandbys || id == c.state.ActiveController() {
			return rejected("controller %d does not support %s", id, feature)
		}
	}
	if finalize.Feature == ops.ELRVersion {
		c.unifyMinISR()
	}
	c.state.Features[finalize.Feature] = finalize.To
	for _, id := range tooOld {
		c.StopNode(id)
	}
	return applied
}

func (c *Cluster) controllersWithout(feature ops.FeatureLevel) []ops.BrokerID {
	var ids []ops.BrokerID
	for _, node := range c.state.Nodes() {
		if !node.Broker && lacks(c.state.Quorum.Voter(node.ID).MaxMetadataVersion, feature) {
			ids = append(ids, node.ID)
		}
	}
	return ids
}

// unifyMinISR does what Kafka does on enabling ELR. The simulated controller's file sets no min ISR.
func (c *Cluster) unifyMinISR() {
	if c.state.BrokerDefaults.Value(ops.MinISRKey) == nil {
		c.setConfig(ops.SetConfig{Resource: ops.Resource{Type: ops.DefaultsResource}, Key: ops.MinISRKey, To: new("1")})
	}
	for i := range c.state.Brokers {
		broker := &c.state.Brokers[i]
		if broker.Configs.Value(ops.MinISRKey) != nil {
			deletion := ops.SetConfig{Resource: ops.OfBroker(broker.ID), Key: ops.MinISRKey}
			broker.Configs = withConfig(broker.Configs, deletion)
			c.inherit(broker, ops.FromBroker, deletion)
		}
	}
}
