package kafka

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

func init() { perform((*Cluster).finalize) }

// readFeatures reads the feature levels, and reports whether the cluster uses KRaft.
func (r *reading) readFeatures(ctx context.Context) bool {
	kraft, newestEpoch := false, int64(-1)
	r.eachBroker(ops.PartQuorum, func(id ops.BrokerID, address string) error {
		request := kmsg.NewPtrApiVersionsRequest()
		request.ClientSoftwareName, request.ClientSoftwareVersion = clientID, "1"
		response, err := send[*kmsg.ApiVersionsResponse](ctx, r.Cluster, address, request, versions{3, 4})
		if err != nil {
			return err
		}
		r.write(func(s *ops.Snapshot) {
			kraft = kraft || slices.ContainsFunc(response.ApiKeys, func(key kmsg.ApiVersionsResponseApiKey) bool { return key.ApiKey == int16(kmsg.DescribeQuorum) })
			for _, feature := range response.SupportedFeatures {
				if feature.Name == ops.MetadataVersion {
					s.Broker(id).MaxMetadataVersion = feature.MaxVersion
				}
			}
			if response.FinalizedFeaturesEpoch > newestEpoch && len(response.FinalizedFeatures) > 0 {
				newestEpoch, s.Features = response.FinalizedFeaturesEpoch, map[string]int16{}
				for _, feature := range response.FinalizedFeatures {
					s.Features[feature.Name] = feature.MaxVersionLevel
				}
			}
		})
		return brokerError(response.ErrorCode, nil)
	})
	return kraft
}

// readControllers leaves no gap: a controller's listener is often closed to clients.
func (r *reading) readControllers(ctx context.Context) {
	addresses := map[ops.BrokerID]string{}
	for _, node := range r.snapshot.Nodes() {
		if !node.Broker && node.Address != "" {
			addresses[node.ID] = node.Address
		}
	}
	inParallel(addresses, func(id ops.BrokerID, address string) {
		response, err := r.askVersions(ctx, address)
		if err != nil {
			return
		}
		for _, feature := range response.SupportedFeatures {
			if feature.Name == ops.MetadataVersion {
				r.write(func(s *ops.Snapshot) { s.Quorum.Voter(id).MaxMetadataVersion = feature.MaxVersion })
			}
		}
	})
}

// ValidateFeatures implements ops.FeatureValidator.
func (c *Cluster) ValidateFeatures(ctx context.Context, finalizations []ops.Finalize) error {
	return c.updateFeatures(ctx, finalizations, true)
}

// finalize validates first, because Kafka 3 applies as much of a request as it can.
func (c *Cluster) finalize(ctx context.Context, finalizations []ops.Finalize) []error {
	err := c.ValidateFeatures(ctx, finalizations)
	if err == nil {
		err = c.updateFeatures(ctx, finalizations, false)
	}
	return repeat(err, len(finalizations))
}

func (c *Cluster) updateFeatures(ctx context.Context, finalizations []ops.Finalize, validateOnly bool) error {
	const upgrade = 1
	request := kmsg.NewPtrUpdateFeaturesRequest()
	request.TimeoutMillis, request.ValidateOnly = brokerTimeoutMillis, validateOnly
	for _, finalize := range finalizations {
		request.FeatureUpdates = append(request.FeatureUpdates, kmsg.UpdateFeaturesRequestFeatureUpdate{Feature: finalize.Feature, MaxVersionLevel: finalize.To, UpgradeType: upgrade})
	}
	// Version 0 has no ValidateOnly, and would make a dry run real.
	response, err := sendToController(ctx, c, request, versions{1, 2}, func(r *kmsg.UpdateFeaturesResponse) int16 { return r.ErrorCode })
	if err != nil {
		return err
	}
	err = brokerError(response.ErrorCode, response.ErrorMessage)
	for _, result := range response.Results {
		err = cmp.Or(err, brokerError(result.ErrorCode, result.ErrorMessage))
	}
	return err
}
