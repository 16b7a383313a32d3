package security

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"time"

	"github.com/aws/aws-msk-iam-sasl-signer-go/signer"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"
	"github.com/segmentio/kafka-go/sasl"
)

const (
	iamHandler       = "software.amazon.msk.auth.iam.IAMClientCallbackHandler"
	iamBearerHandler = "software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler"
	// iamRenewal is how long before their end credentials are replaced. MSK refuses a session that would be too short.
	iamRenewal = 5 * time.Minute
	// iamSessionName never changes, so that every connection of a run is the same principal.
	iamSessionName = "kops"
)

// iamMechanism logs in to Amazon MSK. Its IAM port takes a signed URL as an OAUTHBEARER token.
func (s *settings) iamMechanism(module string) sasl.Mechanism {
	s.only(clientHandlerKey, iamHandler, iamBearerHandler)
	options := s.with(s.loginOptions(module))
	login := &iamLogin{
		profile: options.get("awsProfileName"), role: options.get("awsRoleArn"), externalID: options.secret("awsRoleExternalId"),
		sessionName: cmp.Or(options.get("awsRoleSessionName"), iamSessionName), stsRegion: options.get("awsStsRegion"),
		keys: aws.Credentials{
			AccessKeyID: options.get("awsRoleAccessKeyId"), SecretAccessKey: options.secret("awsRoleSecretAccessKey"),
			SessionToken: options.secret("awsRoleSessionToken"),
		},
	}
	options.ignore("awsDebugCreds", "awsMaxRetries", "awsMaxBackOffTimeMs", "awsAddDefaultProviders")
	if options.refuseUnasked("aws"); options.mistake != nil {
		s.failf("sasl.jaas.config: %w", options.mistake)
	}
	return bearerMechanism{token: login.token, secrets: s.secrets}
}

type iamLogin struct {
	profile, role, externalID, sessionName, stsRegion string
	// keys, if set, are those that assume the role.
	keys aws.Credentials

	mutex sync.Mutex
	// loaded is nil until the first login, so that a command that needs no cluster asks AWS for nothing.
	loaded *aws.Config
}

func (l *iamLogin) token(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, tokenTimeout)
	defer cancel()
	loaded, err := l.load(ctx, regionOf(sasl.MetadataFromContext(ctx).Host))
	if err != nil {
		return "", err
	}
	token, _, err := signer.GenerateAuthTokenFromCredentialsProvider(ctx, loaded.Region, loaded.Credentials)
	if err != nil {
		return "", fmt.Errorf("no AWS credentials for MSK IAM: %w", err)
	}
	return token, nil
}

// regionOf returns the region in an MSK broker's name, or "" for a name of another kind.
func regionOf(host string) string {
	if match := regexp.MustCompile(`\.kafka(?:-[a-z]+)?\.([a-z0-9-]+)\.amazonaws\.com(?:\.cn)?\.?$`).FindStringSubmatch(host); match != nil {
		return match[1]
	}
	return ""
}

func (l *iamLogin) load(ctx context.Context, region string) (*aws.Config, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.loaded != nil {
		return l.loaded, nil
	}
	renewEarly := func(cache *aws.CredentialsCacheOptions) { cache.ExpiryWindow = iamRenewal }
	choices := []func(*config.LoadOptions) error{
		config.WithRegion(region), config.WithSharedConfigProfile(l.profile), config.WithCredentialsCacheOptions(renewEarly), config.WithLogger(logging.Nop{}),
		config.WithAssumeRoleCredentialOptions(func(role *stscreds.AssumeRoleOptions) {
			role.RoleSessionName = cmp.Or(role.RoleSessionName, l.sessionName)
		}),
	}
	if l.keys.HasKeys() {
		choices = append(choices, config.WithCredentialsProvider(credentials.StaticCredentialsProvider{Value: l.keys}))
	}
	loaded, err := config.LoadDefaultConfig(ctx, choices...)
	if err != nil {
		return nil, fmt.Errorf("cannot read the AWS configuration: %w", err)
	}
	if loaded.Region == "" {
		return nil, errors.New("the broker's name does not show its AWS region; set AWS_REGION")
	}
	if l.role != "" {
		client := sts.NewFromConfig(loaded, func(o *sts.Options) { o.Region = cmp.Or(l.stsRegion, o.Region) })
		loaded.Credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(client, l.role, l.describeRole), renewEarly)
	}
	l.loaded = &loaded
	return l.loaded, nil
}

func (l *iamLogin) describeRole(role *stscreds.AssumeRoleOptions) {
	role.RoleSessionName = l.sessionName
	if l.externalID != "" {
		role.ExternalID = &l.externalID
	}
}
