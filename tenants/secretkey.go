package tenants

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"

	"github.com/jackc/pgx/v5/pgxpool"
)

// Open returns the store, having checked that secretKey is the one this database was set up with.
func Open(ctx context.Context, db *pgxpool.Pool, secretKey string) (*Store, error) {
	s := &Store{db: db, secretKey: secretKey}
	fingerprint := s.derive("fingerprint")
	var stored []byte
	err := db.QueryRow(ctx, `
		INSERT INTO installation (secret_fingerprint) VALUES ($1)
		ON CONFLICT (singleton) DO UPDATE SET singleton = true
		RETURNING secret_fingerprint`, fingerprint).Scan(&stored)
	if err != nil {
		return nil, err
	}
	if !hmac.Equal(stored, fingerprint) {
		return nil, errors.New("GATEWAY_SECRET_KEY is not the key that this database was set up with; " +
			"every replica needs the same one (a generated key is in the file secret.key of the first gateway's data folder)")
	}
	return s, nil
}

// derive gives each purpose a key of its own, so that one use reveals nothing of another.
func (s *Store) derive(purpose string) []byte {
	mac := hmac.New(sha256.New, []byte(s.secretKey))
	mac.Write([]byte("tollgate/" + purpose))
	return mac.Sum(nil)
}
