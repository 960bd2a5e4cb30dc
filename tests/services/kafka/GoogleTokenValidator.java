import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.security.auth.callback.Callback;
import javax.security.auth.callback.UnsupportedCallbackException;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerToken;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;

/** Lets a broker take only OAUTHBEARER tokens in the form that Google's managed Kafka documents. */
public final class GoogleTokenValidator implements AuthenticateCallbackHandler {
    private String accessToken;

    private record Token(
            String value, Set<String> scope, long lifetimeMs, String principalName, Long startTimeMs)
            implements OAuthBearerToken {}

    @Override
    public void configure(Map<String, ?> config, String mechanism, List<AppConfigurationEntry> jaas) {
        accessToken = (String) jaas.get(0).getOptions().get("accessToken");
    }

    @Override
    public void handle(Callback[] callbacks) throws IOException, UnsupportedCallbackException {
        for (Callback callback : callbacks) {
            if (!(callback instanceof OAuthBearerValidatorCallback validation))
                throw new UnsupportedCallbackException(callback);
            Token token = parse(validation.tokenValue());
            if (token == null) validation.error("invalid_token", null, null);
            else validation.token(token);
        }
    }

    private Token parse(String value) throws IOException {
        if (!value.matches("[\\w-]+\\.[\\w-]+\\.[\\w-]+")) return null;
        String[] parts = value.split("\\.");
        JsonNode header = new ObjectMapper().readTree(decode(parts[0]));
        JsonNode claims = new ObjectMapper().readTree(decode(parts[1]));
        long now = System.currentTimeMillis() / 1000;
        long issued = claims.path("iat").asLong(), expires = claims.path("exp").asLong();
        boolean valid =
                header.path("typ").asText().equals("JWT")
                        && header.path("alg").asText().equals("GOOG_OAUTH2_TOKEN")
                        && claims.path("iss").asText().equals("Google")
                        && Math.abs(now - issued) < 600
                        && now < expires
                        && expires < now + 86400
                        && decode(parts[2]).equals(accessToken);
        String principal = claims.path("sub").asText();
        return valid ? new Token(value, Set.of(), expires * 1000, principal, issued * 1000) : null;
    }

    private static String decode(String part) {
        return new String(Base64.getUrlDecoder().decode(part), StandardCharsets.UTF_8);
    }

    @Override
    public void close() {}
}
