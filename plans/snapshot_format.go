package plans

import (
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"kops/ops"
)

type snapshotHead struct {
	Version           int                     `json:"version"`
	ClusterID         string                  `json:"cluster_id,omitempty"`
	TakenAt           time.Time               `json:"taken_at,omitzero"`
	ZooKeeper         bool                    `json:"zookeeper,omitzero"`
	Features          map[string]int16        `json:"features,omitempty"`
	Quorum            *ops.Quorum             `json:"quorum,omitzero"`
	UnreadControllers map[ops.BrokerID]string `json:"unread_controllers,omitempty"`
	Migration         ops.Migration           `json:"migration,omitempty"`
	BrokerDefaults    ops.Configs             `json:"broker_defaults,omitempty"`
	Brokers           snapshotBrokers         `json:"brokers"`
	Groups            []snapshotGroup         `json:"groups,omitempty"`
	Hidden            []ops.HiddenTopic       `json:"hidden_topics,omitempty"`
}

type snapshotFile struct {
	snapshotHead
	Topics []snapshotTopic `json:"topics"`
}

type snapshotBroker struct {
	ID           *ops.BrokerID `json:"id"`
	Address      string        `json:"address,omitempty"`
	Rack         string        `json:"rack,omitempty"`
	Down         bool          `json:"down,omitzero"`
	Unregistered bool          `json:"unregistered,omitzero"`
	DiskBytes    int64         `json:"disk_bytes,omitzero"`
	// OtherBytes is what the disk holds besides the replicas in the file.
	OtherBytes         int64        `json:"other_bytes,omitzero"`
	LogDir             string       `json:"log_dir,omitempty"`
	LogDirs            []ops.LogDir `json:"log_dirs,omitempty"`
	MaxMetadataVersion int16        `json:"max_metadata_version,omitzero"`
	// Release is a ZooKeeper broker's, such as "3.9". A KRaft broker's shows in MaxMetadataVersion.
	Release       string      `json:"release,omitempty"`
	Configs       ops.Configs `json:"configs,omitempty"`
	StaticConfigs ops.Configs `json:"static_configs,omitempty"`
}

type snapshotTopic struct {
	Name       string              `json:"name"`
	ID         string              `json:"id,omitempty"`
	Configs    ops.Configs         `json:"configs,omitempty"`
	Partitions []snapshotPartition `json:"partitions"`
}

type snapshotPartition struct {
	ID          *int32         `json:"id"`
	Replicas    []ops.BrokerID `json:"replicas"`
	Leader      *ops.BrokerID  `json:"leader,omitzero"`
	ISR         []ops.BrokerID `json:"isr,omitzero"`
	Adding      []ops.BrokerID `json:"adding,omitempty"`
	Removing    []ops.BrokerID `json:"removing,omitempty"`
	SizeBytes   int64          `json:"size_bytes,omitzero"`
	WriteRate   int64          `json:"write_bytes_per_second,omitzero"`
	StartOffset int64          `json:"start_offset,omitzero"`
	EndOffset   int64          `json:"end_offset,omitzero"`
	Logs        []ops.Log      `json:"logs,omitempty"`
	Recovery    *ops.Recovery  `json:"recovery,omitzero"`
}

type snapshotGroup struct {
	Name     string                      `json:"name"`
	Type     string                      `json:"type,omitempty"`
	Protocol string                      `json:"protocol,omitempty"`
	Members  int                         `json:"members"`
	Offsets  map[string]map[int32]int64  `json:"offsets,omitempty"`
	Metadata map[string]map[int32]string `json:"metadata,omitempty"`
}

// snapshotBrokers stops reading at the limit, since an entry takes far more memory than text.
type snapshotBrokers []snapshotBroker

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (b *snapshotBrokers) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '[' {
		return json.UnmarshalDecode(decoder, (*[]snapshotBroker)(b))
	}
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() != ']' {
		if len(*b) == MaxBrokers {
			return Invalid("there are more than the limit of %s", ops.Count(MaxBrokers, "broker"))
		}
		*b = append(*b, snapshotBroker{})
		err = json.UnmarshalDecode(decoder, &(*b)[len(*b)-1])
	}
	if err == nil {
		_, err = decoder.ReadToken()
	}
	return err
}
