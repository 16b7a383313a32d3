package kafka

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

// readFeatures reads the feature levels, and reports whether the cluster uses KRaft.
func (r *reading) readFeatures(ctx context.Context) bool {
	var modes brokerModes
	newestEpoch := int64(-1)
	r.eachBroker(ops.PartQuorum, func(id ops.BrokerID, address string) error {
		response, err := send[*kmsg.ApiVersionsResponse](ctx, r.Cluster, address, versionsRequest(), versions{3, 4})
		if err != nil {
			return err
		}
		if err := brokerError(response.ErrorCode, nil); err != nil {
			return err
		}
		r.write(func(s *ops.Snapshot) {
			modes.add(response)
			s.Broker(id).MaxMetadataVersion = highestMetadataVersion(response)
			if response.FinalizedFeaturesEpoch > newestEpoch && len(response.FinalizedFeatures) > 0 {
				newestEpoch, s.Features = response.FinalizedFeaturesEpoch, map[string]int16{}
				for _, feature := range response.FinalizedFeatures {
					s.Features[feature.Name] = feature.MaxVersionLevel
				}
			}
		})
		return nil
	})
	r.write(func(s *ops.Snapshot) { s.Migration = modes.migration() })
	return modes.kraft > 0
}

func versionsRequest() *kmsg.ApiVersionsRequest {
	request := kmsg.NewPtrApiVersionsRequest()
	request.ClientSoftwareName, request.ClientSoftwareVersion = clientID, "1"
	return request
}

func offers(response *kmsg.ApiVersionsResponse, request kmsg.Key) bool {
	return slices.ContainsFunc(response.ApiKeys, func(key kmsg.ApiVersionsResponseApiKey) bool { return key.ApiKey == int16(request) })
}

// highestMetadataVersion returns 0 for a broker in ZooKeeper mode.
func highestMetadataVersion(response *kmsg.ApiVersionsResponse) int16 {
	for _, feature := range response.SupportedFeatures {
		if feature.Name == ops.MetadataVersion {
			return feature.MaxVersion
		}
	}
	return 0
}

// ValidateFeatures implements ops.Live.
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
		request.FeatureUpdates = append(request.FeatureUpdates,
			kmsg.UpdateFeaturesRequestFeatureUpdate{Feature: finalize.Feature, MaxVersionLevel: finalize.To, UpgradeType: upgrade})
	}
	// Version 0 has no ValidateOnly, and would make a dry run real.
	response, err := sendToController(ctx, c, request, versions{1, 2}, func(r *kmsg.UpdateFeaturesResponse) int16 { return r.ErrorCode })
	if err != nil {
		return err
	}
	err = needing(onCluster(kmsg.ACLOperationAlter), brokerError(response.ErrorCode, response.ErrorMessage))
	for _, result := range response.Results {
		err = cmp.Or(err, brokerError(result.ErrorCode, result.ErrorMessage))
	}
	return err
}
