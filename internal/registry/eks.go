package registry

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"

	"github.com/spf13/pflag"

	"github.com/shoal-fleet/shoal/internal/registry/auth"
)

// A region becomes part of a host name.
var awsRegion = regexp.MustCompile(`^[a-z0-9-]*$`)

// eks returns the token that a config asks for, by awsAuthConfig or by naming
// Argo CD's own helper program, or nil.
func (c *Config) eks() (*auth.EKS, error) {
	if aws := c.AWSAuthConfig; aws != nil {
		if trim(aws.ClusterName) == "" {
			return nil, errors.New("awsAuthConfig has no clusterName; give the EKS cluster's name")
		}
		return &auth.EKS{ClusterName: trim(aws.ClusterName), RoleARN: trim(aws.RoleARN), Profile: trim(aws.Profile)}, nil
	}
	exec := c.ExecProviderConfig
	if exec.cloud() != "aws" {
		return nil, nil
	}
	eks := &auth.EKS{}
	if err := readAWSEnv(eks, exec.Env); err != nil {
		return nil, err
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&eks.ClusterName, "cluster-name", "", "")
	flags.StringVar(&eks.RoleARN, "role-arn", "", "")
	flags.StringVar(&eks.Profile, "profile", eks.Profile, "")
	if flags.Parse(exec.Args[1:]) != nil || flags.NArg() > 0 || eks.ClusterName == "" {
		return nil, errors.New("argocd-k8s-auth aws needs --cluster-name, and takes only --role-arn and --profile besides")
	}
	return eks, nil
}

func readAWSEnv(eks *auth.EKS, env map[string]string) error {
	var defaultRegion string
	fields := map[string]*string{
		"AWS_REGION": &eks.Region, "AWS_DEFAULT_REGION": &defaultRegion, "AWS_PROFILE": &eks.Profile,
		"AWS_ACCESS_KEY_ID": &eks.AccessKeyID, "AWS_SECRET_ACCESS_KEY": &eks.SecretAccessKey, "AWS_SESSION_TOKEN": &eks.SessionToken,
		"AWS_STS_REGIONAL_ENDPOINTS": new(string), // the SDK is always regional
	}
	for _, key := range slices.Sorted(maps.Keys(env)) {
		field, known := fields[key]
		if !known {
			return fmt.Errorf("argocd-k8s-auth aws cannot take %q from a registration; set it in the agents' environment", key)
		}
		*field = trim(env[key])
	}
	eks.Region = cmp.Or(eks.Region, defaultRegion)
	if !awsRegion.MatchString(eks.Region) {
		return errors.New("the AWS region is not a name like eu-west-1")
	}
	return nil
}
