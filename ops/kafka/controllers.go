package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

// errNoAddress is why a controller that is listed nowhere is not asked.
var errNoAddress = errors.New("kops knows no address for it")

// foreignError reports a controller that is not this cluster's.
type foreignError string

func (e foreignError) Error() string { return string(e) }

// readControllers leaves no gap: a controller's listener is often closed to clients, and that must not hold up a restart.
func (r *reading) readControllers(ctx context.Context) {
	addresses := map[ops.BrokerID]string{}
	for _, node := range r.snapshot.Nodes() {
		if !node.Broker {
			addresses[node.ID] = node.Address
		}
	}
	// Addresses that the operator did not name are often behind a firewall, so they are not waited for as long.
	asker, limit := r.Cluster, probeTimeout
	var doubt error
	if r.controllers != nil && r.snapshot.Quorum != nil {
		asker, limit = r.controllers, dialTimeout
		doubt = r.locateControllers(ctx, addresses)
	}
	answers := map[ops.BrokerID]*kmsg.ApiVersionsResponse{}
	r.snapshot.UnreadControllers = map[ops.BrokerID]string{}
	inParallel(addresses, func(id ops.BrokerID, address string) {
		var answer *kmsg.ApiVersionsResponse
		err := doubt
		if err == nil {
			answer, err = asker.askController(ctx, address, limit)
		}
		r.write(func(s *ops.Snapshot) {
			if err != nil {
				// A diagnosis names the brokers' flag, and a controller has its own.
				s.UnreadControllers[id] = strings.ReplaceAll(err.Error(), "--command-config", "--controller-config")
				return
			}
			answers[id], s.Quorum.Voter(id).MaxMetadataVersion = answer, highestMetadataVersion(answer)
		})
	})
	r.readDualWrite(ctx, answers[r.snapshot.ActiveController()])
}

func (c *Cluster) askController(ctx context.Context, address string, limit time.Duration) (*kmsg.ApiVersionsResponse, error) {
	if address == "" {
		return nil, errNoAddress
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	answer, err := sendUnpooled[*kmsg.ApiVersionsResponse](ctx, c, address, versionsRequest(), versions{3, 4})
	if err != nil {
		return nil, err
	}
	if offers(answer, kmsg.Metadata) {
		return nil, fmt.Errorf("%s is a broker's listener, not a controller's", address)
	}
	return answer, brokerError(answer.ErrorCode, nil)
}

// locateControllers puts the addresses that the operator named in place of the advertised ones. It
// fails unless they are shown to be this cluster's, so that their credentials go to no other cluster.
func (r *reading) locateControllers(ctx context.Context, addresses map[ops.BrokerID]string) error {
	named := map[string]bool{}
	for _, address := range r.controllers.config.Bootstrap {
		named[address] = true
	}
	failures := map[string]error{}
	inParallel(named, func(address string, _ bool) {
		id, err := r.identifyController(ctx, address)
		r.write(func(*ops.Snapshot) {
			_, dedicated := addresses[id]
			if err != nil {
				failures[address] = err
			} else if dedicated {
				addresses[id] = address
			}
		})
	})
	var failure error
	for _, address := range slices.Sorted(maps.Keys(failures)) {
		failure = failures[address]
		if foreign, isForeign := errors.AsType[foreignError](failure); isForeign {
			r.snapshot.ForeignController = foreign.Error()
			return errors.New("--bootstrap-controller names a controller of another cluster")
		}
	}
	if len(failures) == len(named) {
		return failure
	}
	return nil
}

// identifyController returns the node id of the controller at an address, provided that it is one of this cluster.
func (r *reading) identifyController(ctx context.Context, address string) (ops.BrokerID, error) {
	ctx, cancel := context.WithTimeout(ctx, controllerReadTimeout)
	defer cancel()
	if _, err := r.controllers.askController(ctx, address, dialTimeout); err != nil {
		return ops.NoLeader, err
	}
	clusterID, err := r.controllers.askClusterID(ctx, address)
	gaveClusterID := err == nil
	if gaveClusterID && clusterID != r.snapshot.ClusterID {
		return ops.NoLeader, foreignError(fmt.Sprintf("the controller at %s is of cluster %s, and the brokers are of cluster %s",
			address, clusterID, r.snapshot.ClusterID))
	}
	for _, voter := range r.snapshot.Quorum.Voters {
		if r.snapshot.VoterAddress(voter) == address {
			return voter.ID, nil
		}
	}
	// Below ControllerRegistrationLevel no controller gives its cluster id. Every quorum is static there, so its list of voters stands in.
	if !gaveClusterID && r.snapshot.Features[ops.MetadataVersion] >= ops.ControllerRegistrationLevel {
		return ops.NoLeader, fmt.Errorf("%s does not give its cluster id: %w", address, err)
	}
	id, voters, err := r.askIdentity(ctx, address)
	if err == nil && !gaveClusterID && !r.listsOurVoters(voters) {
		return ops.NoLeader, foreignError(fmt.Sprintf("the controller at %s has the voters %s, which are not this cluster's", address, voters))
	}
	return id, err
}

func (c *Cluster) askClusterID(ctx context.Context, address string) (string, error) {
	const controllerEndpoints = 2
	request := kmsg.NewPtrDescribeClusterRequest()
	request.EndpointType = controllerEndpoints
	response, err := sendUnpooled[*kmsg.DescribeClusterResponse](ctx, c, address, request, versions{1, 2})
	if err != nil {
		return "", err
	}
	return response.ClusterID, needing(onCluster(kmsg.ACLOperationAlter), brokerError(response.ErrorCode, response.ErrorMessage))
}

// askIdentity asks for the settings of every voter, since a controller gives only its own.
func (r *reading) askIdentity(ctx context.Context, address string) (id ops.BrokerID, voters string, err error) {
	request := kmsg.NewPtrDescribeConfigsRequest()
	for _, voter := range r.snapshot.Quorum.Voters {
		request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{
			ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: voter.ID.String(), ConfigNames: []string{ops.QuorumVotersKey},
		})
	}
	response, err := sendUnpooled[*kmsg.DescribeConfigsResponse](ctx, r.controllers, address, request, configVersions)
	if err != nil {
		return ops.NoLeader, "", err
	}
	err = errUnanswered
	for _, described := range response.Resources {
		err = brokerError(described.ErrorCode, described.ErrorMessage)
		if err == nil {
			_, settings := settingsOf(described, ops.FromBroker)
			return ops.Resource{Name: described.ResourceName}.Broker(), settings[ops.QuorumVotersKey].Value, nil
		}
	}
	return ops.NoLeader, "", fmt.Errorf("%s does not show itself to be a voter of this cluster: %w", address, err)
}

// listsOurVoters compares a controller's controller.quorum.voters with this cluster's quorum.
func (r *reading) listsOurVoters(list string) bool {
	var ours []string
	for _, voter := range r.snapshot.Quorum.Voters {
		ours = append(ours, voter.ID.String()+"@"+r.snapshot.VoterAddress(voter))
	}
	theirs := strings.Split(strings.ReplaceAll(list, " ", ""), ",")
	slices.Sort(ours)
	slices.Sort(theirs)
	return slices.Equal(ours, theirs)
}
