/* SOAP's tiles, and the calls between its files. soap.c has the method. */
#ifndef MLIP_TRAIN_SOAP_H
#define MLIP_TRAIN_SOAP_H

#include "train/fit.h"

enum { LEFT, RIGHT }; /* a tile's sides: its rows, and its columns */

typedef MLIP_ARRAY(mlip_soap_tile) mlip_tile_list;

struct mlip_soap {
    mlip_orthonormaliser *orthonormalise;
    mlip_tile_list tiles;   /* all of them */
    mlip_tile_list moving;  /* those that this step moves */
    mlip_tile_list turning; /* those of them whose bases it renews */
    size_t n_moving, n_turning, n_tiles;
    size_t n_state;  /* reals */
    void *state;     /* on the back end */
    double *n_steps; /* [1 + elements]: of the shared weights, and of each element's own */
    MLIP_ARRAY(char) host_turn;
    mlip_buffer slot, list, work, turn;
};

/* Cuts the weights into tiles, and adds their state, with identities for the bases. */
mlip_status mlip_soap_add_tiles(mlip_fit *fit, mlip_error *err);

/* Replaces each matrix of second moments in `host_turn` by the rotation to its next basis. */
void mlip_soap_find_turns(mlip_fit *fit);

#endif
