package seal

import (
	"crypto/ecdh"
	"crypto/hpke"
)

// kem uses P-256 because a service in FIPS mode may not use X25519.
func kem() hpke.KEM { return hpke.DHKEM(ecdh.P256()) }

// Opener reads what was sealed for it.
type Opener struct{ private hpke.PrivateKey }

// NewOpener makes a new pair of keys.
func NewOpener() (Opener, error) {
	private, err := kem().GenerateKey()
	return Opener{private}, err
}

// PublicKey is what For needs.
func (o Opener) PublicKey() []byte { return o.private.PublicKey().Bytes() }

// Open fails if sealed was meant for another Opener, or has been changed.
func (o Opener) Open(sealed []byte) (string, error) {
	secret, err := hpke.Open(o.private, hpke.HKDFSHA256(), hpke.AES128GCM(), nil, sealed)
	return string(secret), err
}

// For seals a secret for the Opener with this public key.
func For(publicKey []byte, secret string) ([]byte, error) {
	public, err := kem().NewPublicKey(publicKey)
	if err != nil {
		return nil, err
	}
	return hpke.Seal(public, hpke.HKDFSHA256(), hpke.AES128GCM(), nil, []byte(secret))
}
