FROM python:3.11-slim
COPY . /source
RUN pip install --no-cache-dir "/source[dask,excel,postgres,statistics,unit]" && rm -r /source \
    && useradd --create-home --uid 10001 pprl \
    && install -d -o pprl -g pprl /home/pprl/exchange \
    && install -d -o pprl -g pprl -m 700 /home/pprl/own /home/pprl/cluster
USER pprl
WORKDIR /home/pprl
# Kernels are compiled here, and a new volume at `own` starts with a copy. Whatever else a party needs, such as code for
# another processor, is compiled once and stays there. The cache holds pickles, so parties must not share one.
ENV NUMBA_CACHE_DIR=/home/pprl/own/.kernels
RUN pprl synth /tmp/people --rows 1000 \
    && pprl demo /tmp/people/a.csv /tmp/people/b.csv --profile blind --out /tmp/blind \
    && pprl demo /tmp/people/a.csv /tmp/people/b.csv --profile standard --out /tmp/standard \
    && rm -r /tmp/people /tmp/blind /tmp/standard
CMD ["pprl", "--help"]
