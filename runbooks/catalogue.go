package runbooks

import (
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"kops/runbooks/engine"
	"kops/runbooks/groups"
	"kops/runbooks/journal"
	"kops/runbooks/nodes"
	"kops/runbooks/replicas"
	"kops/runbooks/settings"
	"kops/runbooks/topics"
)

// catalogue holds every procedure. One that is missing here cannot be saved, started or resumed.
var catalogue = []catalogueEntry{
	entryOf[replicas.Reassign](),
	entryOf[replicas.Cancel](),
	entryOf[replicas.Throttle](),
	entryOf[replicas.ElectLeaders](),
	entryOf[nodes.Decommission](),
	entryOf[nodes.Restart](),
	entryOf[nodes.Finalize](),
	entryOf[settings.Configure](),
	entryOf[groups.ResetOffsets](),
	entryOf[topics.NewTopic](),
	entryOf[topics.GrowTopic](),
	entryOf[topics.Replay](),
	entryOf[Undo](),
	entryOf[Window](),
	entryOf[Exec](),
}

type catalogueEntry struct {
	empty  engine.Procedure
	decode func(jsontext.Value) (engine.Procedure, error)
}

func entryOf[P engine.Procedure]() catalogueEntry {
	var empty P
	decode := func(raw jsontext.Value) (engine.Procedure, error) {
		var procedure P
		err := json.Unmarshal(raw, &procedure, json.RejectUnknownMembers(true))
		return procedure, err
	}
	return catalogueEntry{empty, decode}
}

// Catalogue returns an empty procedure of every kind.
func Catalogue() []engine.Procedure {
	procedures := make([]engine.Procedure, len(catalogue))
	for i, entry := range catalogue {
		procedures[i] = entry.empty
	}
	return procedures
}

func findInCatalogue(kind engine.Kind) (catalogueEntry, error) {
	for _, entry := range catalogue {
		if entry.empty.Kind() == kind {
			return entry, nil
		}
	}
	return catalogueEntry{}, fmt.Errorf("this kops has no procedure called %q", kind)
}

func decodeProcedure(kind engine.Kind, raw jsontext.Value) (engine.Procedure, error) {
	entry, err := findInCatalogue(kind)
	if err != nil {
		return nil, err
	}
	return entry.decode(raw)
}

// NewStore returns the store of runs in a state directory, which is made when it is first needed.
func NewStore(dir string) journal.Store { return journal.Store{Dir: dir, Decode: decodeProcedure} }
