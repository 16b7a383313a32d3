package sim

import (
	"slices"

	"kops/ops"
)

// defaultDir is the log directory of a broker whose snapshot names none.
const defaultDir = "/kafka"

// fillDisks counts each directory's logs. A directory whose use was not given holds nothing else.
func (c *Cluster) fillDisks() {
	for i := range c.state.Brokers {
		broker := &c.state.Brokers[i]
		if len(broker.LogDirs) == 0 {
			broker.LogDirs = []ops.LogDir{{}}
		}
		for j := range broker.LogDirs {
			dir := &broker.LogDirs[j]
			dir.Replicas, dir.ReplicaBytes = 0, 0
			if dir.Path == "" {
				dir.Path = defaultDir
			}
		}
	}
	for _, partition := range c.state.Partitions() {
		for _, id := range partition.Replicas {
			c.countReplica(partition, id)
		}
	}
	for i := range c.state.Brokers {
		for j := range c.state.Brokers[i].LogDirs {
			dir := &c.state.Brokers[i].LogDirs[j]
			dir.UsedBytes = max(dir.UsedBytes, dir.ReplicaBytes)
		}
	}
}

func (c *Cluster) countReplica(partition *ops.Partition, id ops.BrokerID) {
	broker := c.state.Broker(id)
	path, size := partition.DirOn(id), partition.BytesOn(id)
	if path == "" && (len(broker.LogDirs) > 1 || slices.Contains(partition.Adding, id)) {
		path = c.dirFor(id, "")
		logs := slices.DeleteFunc(slices.Clone(partition.Logs), func(log ops.Log) bool { return log.Broker == id && !log.Future })
		partition.Logs = slices.Concat(logs, []ops.Log{{Broker: id, Dir: path, SizeBytes: size}})
	}
	dir := dirAt(broker, path)
	dir.Replicas++
	dir.ReplicaBytes += size
}

func dirAt(broker *ops.Broker, path string) *ops.LogDir {
	return &broker.LogDirs[max(0, slices.IndexFunc(broker.LogDirs, func(dir ops.LogDir) bool { return dir.Path == path }))]
}

// dirFor returns the directory that a new log on a broker goes to.
func (c *Cluster) dirFor(id ops.BrokerID, wanted string) string {
	broker := c.state.Broker(id)
	return broker.LogDirs[max(0, broker.DirFor(wanted, func(i int) int { return broker.LogDirs[i].Replicas }))].Path
}

func (c *Cluster) account(log ops.Log, sign int) {
	dir := dirAt(c.state.Broker(log.Broker), log.Dir)
	dir.Replicas += sign
	dir.ReplicaBytes += int64(sign) * log.SizeBytes
	dir.UsedBytes += int64(sign) * log.SizeBytes
}

// putLog adds a log to a partition, or replaces the one that it is a later state of.
func (c *Cluster) putLog(partition *ops.Partition, log ops.Log) {
	logs := slices.Clone(partition.Logs)
	if i := slices.IndexFunc(logs, func(old ops.Log) bool { return old.Broker == log.Broker && old.Future == log.Future }); i >= 0 {
		c.account(logs[i], -1)
		logs[i] = log
	} else {
		logs = append(logs, log)
	}
	c.account(log, +1)
	partition.Logs = logs
}

// dropLogs deletes a broker's copies of a partition, finished or not.
func (c *Cluster) dropLogs(partition *ops.Partition, id ops.BrokerID) {
	if !slices.ContainsFunc(partition.Logs, func(log ops.Log) bool { return log.Broker == id && !log.Future }) {
		c.account(ops.Log{Broker: id, SizeBytes: partition.SizeBytes}, -1)
	}
	if !slices.Contains(partition.ISR, id) || partition.FutureLog(id) != nil {
		c.copies = slices.DeleteFunc(c.copies, func(running *logCopy) bool {
			return running.partition == partition && running.log.Broker == id
		})
	}
	partition.Logs = slices.DeleteFunc(slices.Clone(partition.Logs), func(log ops.Log) bool {
		if log.Broker == id {
			c.account(log, -1)
		}
		return log.Broker == id
	})
}

// withoutLogsOfDownBrokers hides which directory a replica is in, and any future replica, since only the broker itself tells those.
func (c *Cluster) withoutLogsOfDownBrokers(topics []*ops.Topic) []*ops.Topic {
	silent := map[ops.BrokerID]bool{}
	for _, broker := range c.state.Brokers {
		if broker.Down && len(broker.LogDirs) > 1 {
			silent[broker.ID] = true
		}
	}
	if len(silent) == 0 {
		return topics
	}
	shown := make([]*ops.Topic, len(topics))
	for i, topic := range topics {
		shown[i] = new(*topic)
		shown[i].Partitions = slices.Clone(topic.Partitions)
		for j := range shown[i].Partitions {
			partition := &shown[i].Partitions[j]
			partition.Logs = slices.DeleteFunc(slices.Clone(partition.Logs), func(log ops.Log) bool { return silent[log.Broker] })
		}
	}
	return shown
}
