K = dict(
    line=0.5,
    luck=0.6,
    conj=1.0,
    ridge=0.5,
    min_ridge=0.005,
    eb=1.0,
    search_cost=1.0,
    moves=3,
    over=4,
    pat_mul=1.3,
    pat=6,
    power=1.0,
    tol=1e-4,
    tries=2,
    forward=1,
    changed=24,
    singles=20,
    extended=24,
    known=6,
    lucky=2,
    seeds=6,
    pairs=10,
    numbers=16,
    scan_rows=4000,
    t_luck=0.6,
    t_line=0.5,
    beam=4,
    m=22.0,
    depth=4,
    t_power=1.0,
    prior=1.0,
)
K.update(
    pressure=0.02,
    err=0.4,
    kappa=0.4,
    t_rows=6000,
    m=12,
    m_share=0.02,
    l_strict=0.7,
    l_len=0.05,
    stop=0.7,
    round_abs=0.5,
    round_rel=0.002,
    copas=0.4,
    band_floor=0.15,
    band_rel=1,
    tau=40,
    t_tau=3,
    t_depth=2,
    offset=2,
    plain_bonus=0.1,
    t_floor=0.25,
    cap=80,
)
K.update(t_slack=1.0)
K.update(kappa=0.8, t_slack=0.5)
K.update(kappa=0.7, err=0.25, t_luck=0.9, pressure=0.01)
K.update(lin0=0.5, lin=0.6, trees=1)
K.update(
    ridge=1.0,
    eb=2,
    conj=1.3,
    luck=0.45,
    lin=0.3,
    leave=4,
    slack=0.5,
    least_taught=40,
    most_taught=2000,
    made=1500,
    gate=1.0,
    alpha=0.5,
    syn=1.5,
    taught_thrift=2,
    most_rows=60000,
    cap=60,
    plain_thrift=2,
    band_floor=0.3,
    band_rel=2,
)
K.update(pressure=0.015, taught_thrift=2.5, gate=1.06, stop=1.0, pat_mul=1.2, pat=5)
K.update(tol0=0.3, tol=0.1, back=0.7, kept=32, moves=4, moves_per=5, scan_rows=3000, changed=16)
K.update(hold=5, care=3, queries=10000, share=0.4, rivals=4, sharp=4, real=0.3)
K.update(pressure=0.011, root=0.08, taught_thrift=1.8)
K.update(sharp_rows=500, sharp_fit=0.06, plain_fit=0.9, t_depths=(1, 3), plain_thrift=0.6, band_floor=0.7)
K.update(plain_mass=1.7, plain_fit=1.01)
K.update(sure=0.35, plain_thrift=0.85)
