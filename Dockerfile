FROM python:3.11-slim
COPY . /source
RUN pip install --no-cache-dir "/source[dask,postgres]" && rm -r /source \
    && useradd --create-home --uid 10001 pprl \
    && install -d -o pprl -g pprl /home/pprl/own /home/pprl/exchange
USER pprl
WORKDIR /home/pprl
CMD ["pprl", "--help"]
